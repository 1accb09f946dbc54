version: "2"

linters:
  default: standard
  enable: [errorlint, gocritic, misspell, nolintlint, revive, unconvert]
  settings:
    errcheck:
      # It returns its receiver.
      exclude-functions: ["(*github.com/manent-deployer/tfdeploy/internal/fault.Error).Advise"]
    revive:
      rules:
        - name: exported
        - name: package-comments
    gocritic:
      disabled-checks: [ifElseChain]
  exclusions:
    # Errors from Close, Remove and printing may go unchecked.
    presets: [std-error-handling]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

run:
  allow-parallel-runners: true
