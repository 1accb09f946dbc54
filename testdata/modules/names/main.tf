# Unique bucket names. A new generation replaces them all.

variable "buckets" {
  type    = set(string)
  default = ["assets", "logs"]
}

variable "generation" {
  type    = number
  default = 1
}

resource "random_id" "bucket" {
  for_each    = var.buckets
  prefix      = "${each.key}-"
  byte_length = 4
  keepers     = { generation = var.generation }
}

output "names" {
  value = { for bucket, id in random_id.bucket : bucket => id.hex }
}
