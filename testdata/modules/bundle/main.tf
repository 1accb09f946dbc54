# A function's code is zipped while planning, and the apply needs that file.

data "archive_file" "code" {
  type             = "zip"
  source_dir       = "${path.module}/src"
  output_path      = "${path.module}/build/code.zip"
  output_file_mode = "0755"
}

resource "terraform_data" "function" {
  triggers_replace = data.archive_file.code.output_sha256

  provisioner "local-exec" {
    command     = "test -s \"$BUNDLE\""
    environment = { BUNDLE = data.archive_file.code.output_path }
  }
}

output "code_sha256" {
  value = data.archive_file.code.output_sha256
}
