variable "host" {}

resource "random_pet" "name" {
  prefix = var.host
}

resource "random_id" "bucket" {
  byte_length = 4
}

resource "random_password" "admin" {
  length = 24
}

resource "terraform_data" "server" {
  input = "${random_pet.name.id}-${random_id.bucket.hex}"
}

output "id" {
  value = terraform_data.server.output
}
