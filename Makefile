.PHONY: build demo test bench lint

build:
	@command -v go >/dev/null || { echo "kernkiln is built with Go 1.26 or newer, and there is no go on PATH."; exit 1; }
	go build -o bin/ ./cmd/...

demo: build
	@scripts/with-toolkit scripts/demo

test: build
	scripts/with-toolkit go test -timeout 20m ./...

bench: build
	scripts/with-toolkit go run ./bench $(BENCH)

lint:
	go vet -tags recipes,stress ./...
	golangci-lint run
