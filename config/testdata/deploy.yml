apiVersion: manent/v1
application: platform
environment: staging
artifact:
  name: dns
  version: 2.0.1
  source: dns-2.0.1.tgz
deploy:
  params:
    var.ttl: 300
