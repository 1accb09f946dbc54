# A service whose replicas come from a local child module.

variable "name" {
  type    = string
  default = "web"
}

variable "replicas" {
  type    = number
  default = 2
}

resource "random_password" "admin" {
  length = 24
}

module "endpoint" {
  source = "./modules/endpoint"
  count  = var.replicas
  host   = "${var.name}-${count.index}.example"
}

output "name" {
  value = var.name
}

output "hosts" {
  value = module.endpoint[*].host
}

output "admin_password" {
  value     = random_password.admin.result
  sensitive = true
}
