variable "host" {
  type = string
}

resource "terraform_data" "record" {
  input = var.host
}

output "host" {
  value = terraform_data.record.output
}
