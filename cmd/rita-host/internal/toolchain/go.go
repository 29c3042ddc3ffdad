package toolchain

import "context"

// Go builds a main package with the stock toolchain.
var Go = &Language{
	Name:    "go",
	Handler: "main.go",
	markers: []string{"*.go"},
	check: func(context.Context, string) error {
		_, err := lookPath("go", "install Go from https://go.dev/dl")
		return err
	},
	compile: func(ctx context.Context, dir, module string) error {
		// Without the commit in it, a module keeps its digest until its code changes.
		_, err := run(ctx, dir, goEnv, "go", "build", "-buildmode=c-shared", "-buildvcs=false", "-o", module, ".")
		return err
	},
}

func init() { register(Go) }

var goEnv = []string{"GOOS=wasip1", "GOARCH=wasm", "CGO_ENABLED=0"}

// ListGo gives the fields of the package in dir and of all that go into its
// module, as a series of JSON objects.
func ListGo(ctx context.Context, dir, fields string) ([]byte, error) {
	dir, err := resolve(dir)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, buildTimeout)
	defer cancel()
	return run(ctx, dir, goEnv, "go", "list", "-e", "-deps", "-buildvcs=false", "-json="+fields, ".")
}
