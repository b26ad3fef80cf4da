version: "2"
run:
  build-tags: [recipes, stress]
linters:
  default: standard
  enable: [errorlint, misspell, unconvert, unparam, wastedassign]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
