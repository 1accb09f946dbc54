terraform {
  required_providers {
    random = { source = "hashicorp/random" }
  }
}

variable "region" {
  type = string
}

resource "random_pet" "database" {
  prefix = var.region
  length = 3 # This looks harmless, and replaces the database.
}

resource "random_password" "admin" {
  length = 24
}

output "database" {
  value = random_pet.database.id
}

output "password" {
  value     = random_password.admin.result
  sensitive = true
}
