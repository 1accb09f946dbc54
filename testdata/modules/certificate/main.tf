# A self-signed certificate, with one public output and one sensitive output.

variable "domain" {
  type    = string
  default = "service.example"
}

resource "tls_private_key" "server" {
  algorithm = "ED25519"
}

resource "tls_self_signed_cert" "server" {
  private_key_pem       = tls_private_key.server.private_key_pem
  dns_names             = [var.domain]
  validity_period_hours = 24 * 90
  allowed_uses          = ["digital_signature", "server_auth"]

  subject {
    common_name = var.domain
  }
}

output "certificate" {
  value = tls_self_signed_cert.server.cert_pem
}

output "private_key" {
  value     = tls_private_key.server.private_key_pem
  sensitive = true
}
