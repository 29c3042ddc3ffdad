package toolchain

import (
	"context"
	"os/exec"
	"path/filepath"
)

var langAssemblyScript = &Language{Name: "assemblyscript", Handler: "handler.ts", markers: []string{"asconfig.json"}, check: checkAssemblyScript, compile: compileAssemblyScript}

func checkAssemblyScript(_ context.Context, dir string) error {
	_, err := findAsc(dir)
	return err
}

// compileAssemblyScript takes its flags from the SDK's asconfig.json, which the project's
// extends, so that asc builds the same module when it is run by hand.
func compileAssemblyScript(ctx context.Context, dir, module string, _ Options) error {
	asc, err := findAsc(dir)
	if err != nil {
		return err
	}
	_, err = run(ctx, dir, nil, asc, "--config", "asconfig.json", "--noColors", "--outFile", module)
	return err
}

// findAsc prefers the project's own compiler. It does not use npx, which downloads
// what it does not find.
func findAsc(dir string) (string, error) {
	if _, err := exec.LookPath("node"); err != nil {
		return "", &MissingError{
			Need: "node, which runs the compiler asc and is not on the PATH",
			Fix:  "install Node.js 20 or later from https://nodejs.org, then run `npm install` in " + dir,
		}
	}
	for _, program := range []string{filepath.Join(dir, "node_modules", ".bin", "asc"), "asc"} {
		if path, err := exec.LookPath(program); err == nil {
			return path, nil
		}
	}
	return "", &MissingError{
		Need: "asc, the AssemblyScript compiler, which is neither in the project's node_modules nor on the PATH",
		Fix:  "run `npm install` in " + dir,
	}
}
