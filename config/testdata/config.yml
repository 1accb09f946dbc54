binary: tofu
concurrency: 4
inherit_env: [HTTPS_PROXY]
