environment: staging
targets:
  - {host: north, labels: {canary: true}}
  - {host: south, vars: {zone: south.example}}
params:
  backend.bucket: states
  backend.key: "{application}/{environment}/{host}.tfstate"
  env.AWS_SECRET_ACCESS_KEY: deployer-key
secrets:
  - {name: deployer-key, ref: "vault:secret/data/platform#key"}
rollout:
  waves:
    - {name: canary, select: canary=true, bake: 10m}
    - {name: rest, select: canary!=true}
