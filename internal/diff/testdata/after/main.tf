variable "password" {
  default   = "new-horse-battery"
  sensitive = true
}

resource "terraform_data" "firewall" {
  input = {
    ingress = [
      { name = "web", port = 443, from = ["10.0.0.0/8"] },
      { name = "admin", port = 2222, from = ["0.0.0.0/0", "10.1.0.0/16", "10.2.0.0/16", "10.3.0.0/16", "10.4.0.0/16", "10.5.0.0/16"] },
    ]
    tags = { team = "web", "cost/centre" = "18", owner = "ops" }
  }
}

resource "local_file" "policy" {
  filename = "policy.json"
  content = jsonencode({ Version = "2012-10-17", Statement = [
    { Sid = "Logs", Effect = "Allow", Action = ["logs:Put"] },
    { Sid = "Data", Effect = "Allow", Action = ["s3:Get", "s3:List", "s3:Delete"] },
  ] })
}

resource "terraform_data" "script" {
  triggers_replace = "#!/bin/sh\nset -e\ncd /srv\nfetch app\nunpack app\nstart --port 9090\nwait\n"
}

resource "terraform_data" "follower" {
  triggers_replace = "two"
  input            = terraform_data.script.id
  lifecycle { create_before_destroy = true }
}

resource "terraform_data" "db" { input = "dsn=${var.password}" }
resource "terraform_data" "backup" { triggers_replace = ["nightly", "-p none"] }
resource "terraform_data" "marked" { triggers_replace = sensitive("same-value") }
resource "terraform_data" "second" {}
resource "terraform_data" "idle" { input = "never-shown" }

resource "terraform_data" "fresh" {
  for_each = toset(["a"])
  input    = { motd = "hello\n\u001b[2Jworld\n", token = sensitive("t0ps3cret"), zones = ["a", "b"] }
}

moved {
  from = terraform_data.first
  to   = terraform_data.second
}

output "port" { value = 9090 }
output "tfdeploy_owner" { value = "left out" }
output "dsn" {
  value     = "dsn=${var.password}"
  sensitive = true
}
