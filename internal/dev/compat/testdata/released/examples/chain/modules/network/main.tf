variable "cidr" {
  type = string
}

resource "terraform_data" "network" {
  input = var.cidr
}

output "cidr" {
  value = terraform_data.network.output
}

output "sites" {
  value = [
    for i, region in ["north", "south"] : {
      host   = "site-${region}"
      labels = { region = region, subnet = cidrsubnet(terraform_data.network.output, 8, i) }
    }
  ]
}
