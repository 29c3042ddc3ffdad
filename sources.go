// Package ritahost has no API: the library is package host, and handlers import package
// sdk. It embeds the SDKs' sources for the command, because a package can embed only
// files in or below its own directory.
package ritahost

import (
	"embed"

	"github.com/rita-host/rita-host/internal/sources"
)

//go:embed go.mod go.sum abi/*.go sdk/*.go sdk/sdk*/*.go sdk/internal/guest/*.go
//go:embed internal/budget/*.go internal/compile/*.go internal/diskcache/*.go internal/escape/*.go internal/fastjson/*.go internal/fixed/*.go internal/inmem/*.go internal/invalid/*.go internal/limit/*.go internal/mask/*.go internal/meter/*.go internal/native/*.go internal/rita/*.go internal/wasmbin/*.go
//go:embed host/plugin/*.go host/plugin/internal/*/*.go
//go:embed sdk/rust/Cargo.toml sdk/rust/src sdk/c/*.[ch] sdk/assemblyscript/*.ts sdk/assemblyscript/*.json
//go:embed sdk/typescript/*.json sdk/typescript/*.mjs sdk/typescript/src
var embedded embed.FS

func init() { sources.FS = embedded }
