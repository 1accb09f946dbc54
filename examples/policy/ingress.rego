# No ingress block of a security group may open SSH or RDP to the whole internet.
#
#   conftest test --no-color --parser json --policy examples/policy -
#   opa eval --fail-defined --stdin-input --format raw --data examples/policy 'data.main.deny[_]'
package main

admin_ports := {22, 3389}

everyone := {"0.0.0.0/0", "::/0"}

deny contains message if {
	some resource in input.resource_changes
	resource.type == "aws_security_group"
	some rule in resource.change.after.ingress
	some field in ["cidr_blocks", "ipv6_cidr_blocks"]
	some source in rule[field]
	source in everyone
	some port in admin_ports
	covers(rule, port)
	message := sprintf("%s opens port %d to %s", [resource.address, port, source])
}

covers(rule, port) if {
	rule.from_port <= port
	port <= rule.to_port
}

covers(rule, _) if rule.protocol == "-1"
