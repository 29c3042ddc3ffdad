// Package quickjs makes a module of a JavaScript bundle and the QuickJS engine.
//
// It links the engine with a shim for the ABI, runs the bundle's top-level code in the result,
// and saves that instance's memory as the module. The engine is not part of rita-host: it
// comes from the project's npm packages.
package quickjs

import (
	"crypto/sha256"
	_ "embed"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/linker"
)

// Package and Version name the engine on npm. The shim depends on its C functions and on how
// it lays out values, so no other version will do.
const (
	Package = "quickjs-wasi"
	Version = "3.7.1"
)

//go:embed shim.wasm
var shim []byte

// engineFile is a file of the package. An extension has a function that installs its globals.
type engineFile struct{ path, install, sha256 string }

var engineFiles = []engineFile{
	{"quickjs.wasm", "", "4dc2ff0d041a35fa89e2b08158c4fd4b625aafd134a297eb8da33a99f776ee21"},
	{"extensions/encoding/encoding.so", "qjs_ext_encoding_init", "d501aa2a8410ee07c196103f0d169b226ec61c922883713510fd723fe14036c3"},
	{"extensions/url/url.so", "qjs_ext_url_init", "af780a79f1fb131b5e6fa1d6fedc481e265420cf2f254fe966255230f4c1bc62"},
	{"extensions/crypto/crypto.so", "qjs_ext_crypto_init", "fa26b6fafda251c3b1442dcc4c876b3ac73689639519f4ddfc2c410ebdb5b7c2"},
}

// Engine is the engine with its extensions and the shim.
type Engine struct{ program *linker.Program }

// Open reads the engine from the directory of its package, and verifies it.
func Open(dir string) (*Engine, error) {
	var manifest struct{ Version string }
	content, err := os.ReadFile(filepath.Join(dir, "package.json"))
	if err == nil {
		err = json.Unmarshal(content, &manifest)
	}
	if err != nil {
		return nil, damaged(dir, fmt.Errorf("package.json: %w", err))
	}
	if manifest.Version != Version {
		return nil, fmt.Errorf("%s has version %q of the JavaScript engine, and this rita-host builds only with %s; "+
			"in the project run: npm install --save-exact %s@%[3]s", dir, manifest.Version, Version, Package)
	}
	var inputs []linker.Input
	for _, file := range engineFiles {
		wasm, err := os.ReadFile(filepath.Join(dir, file.path))
		if err != nil {
			return nil, damaged(dir, err)
		}
		if sum := sha256.Sum256(wasm); hex.EncodeToString(sum[:]) != file.sha256 {
			return nil, damaged(dir, fmt.Errorf("%s differs from the published file", file.path))
		}
		inputs = append(inputs, linker.Input{Name: filepath.Base(file.path), Wasm: wasm})
	}
	program, err := linker.New(inputs[0], append(inputs[1:], linker.Input{Name: "shim", Wasm: shim})...)
	if err != nil {
		return nil, err
	}
	return &Engine{program}, nil
}

func damaged(dir string, cause error) error {
	return fmt.Errorf("the JavaScript engine in %s is damaged or altered: %w; delete that directory and run `npm install`", dir, cause)
}
