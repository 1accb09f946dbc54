# A file outside the module, which a test can change behind the engine's back.

variable "path" {
  type = string
}

variable "content" {
  type    = string
  default = "listen = 8080\n"
}

resource "local_file" "settings" {
  filename        = var.path
  content         = var.content
  file_permission = "0644"
}

output "sha256" {
  value = local_file.settings.content_sha256
}
