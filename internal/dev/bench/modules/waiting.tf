variable "host" {}

variable "address" {}

# Its server is slow to answer, as a cloud's API is.
data "terraform_remote_state" "slow" {
  backend = "http"
  config  = { address = var.address }
}

resource "random_pet" "name" {
  prefix = "${var.host}-${data.terraform_remote_state.slow.outputs.answer}"
}
