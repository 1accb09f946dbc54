variable "host" {}

provider "aws" {
  s3_use_path_style = true
}

resource "aws_s3_bucket" "assets" {
  bucket = var.host
}

resource "aws_sns_topic" "alerts" {
  name = var.host
}

resource "aws_cloudwatch_log_group" "service" {
  name = var.host
}

resource "aws_ssm_parameter" "topic" {
  name  = "/${var.host}/topic"
  type  = "String"
  value = aws_sns_topic.alerts.arn
}

output "id" {
  value = aws_sns_topic.alerts.arn
}
