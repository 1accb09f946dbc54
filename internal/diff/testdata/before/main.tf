variable "password" { default = "old-horse-battery" }

resource "terraform_data" "firewall" {
  input = {
    ingress = [
      { name = "web", port = 443, from = ["10.0.0.0/8"] },
      { name = "admin", port = 22, from = ["10.1.0.0/16", "10.2.0.0/16", "10.3.0.0/16", "10.4.0.0/16", "10.5.0.0/16"] },
    ]
    tags = { team = "web", "cost/centre" = "17", tier = "gold" }
  }
}

resource "local_file" "policy" {
  filename = "policy.json"
  content = jsonencode({ Version = "2012-10-17", Statement = [
    { Sid = "Logs", Effect = "Allow", Action = ["logs:Put"] },
    { Sid = "Data", Effect = "Allow", Action = ["s3:Get", "s3:List"] },
  ] })
}

resource "terraform_data" "script" {
  triggers_replace = "#!/bin/sh\nset -e\ncd /srv\nfetch app\nunpack app\nstart --port 8080\nwait\n"
}

resource "terraform_data" "follower" {
  triggers_replace = "one"
  input            = terraform_data.script.id
  lifecycle { create_before_destroy = true }
}

resource "terraform_data" "db" { input = "dsn=${var.password}" }
resource "terraform_data" "backup" { triggers_replace = ["nightly", "-p ${var.password}"] }
resource "terraform_data" "marked" { triggers_replace = "same-value" }
resource "terraform_data" "gone" { input = { size = 3 } }
resource "terraform_data" "first" {}
resource "terraform_data" "idle" { input = "never-shown" }

output "port" { value = 8080 }
output "dropped" { value = "soon gone" }
output "dsn" { value = "dsn=${var.password}" }
