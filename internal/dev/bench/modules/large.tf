variable "host" {}
variable "objects" {}

resource "random_id" "object" {
  count       = var.objects
  byte_length = 8
  prefix      = var.host
}
