variable "network" {
  type = string
}

variable "subnet" {
  type = string
}

resource "terraform_data" "service" {
  input = "${cidrhost(var.subnet, 10)} in ${var.network}"
}

output "address" {
  value = terraform_data.service.output
}
