// Package ritahost carries the sources of the SDKs, which the command copies into
// new projects. It is at the top because a package embeds only what is below it.
// The library is package host, and handlers import package sdk.
package ritahost

import "embed"

// Sources is for the rita-host command alone: what it holds may change.
//
// A pattern cannot leave files out, so these take the Go files whose names do not end in
// "st", as all tests do, and name the rest. A test of the scaffold finds any gap.
//
//go:embed go.mod go.sum abi/*[^t].go abi/*[^s]t.go internal/inmem/*[^t].go
//go:embed sdk/*[^t].go sdk/*[^s]t.go sdk/sdk*/*[^t].go sdk/sdktest/sdktest.go
//go:embed sdk/internal/guest/*[^t].go sdk/internal/guest/*[^s]t.go sdk/internal/guest/guest.go sdk/internal/guest/host.go
//go:embed host/internal/rita/*[^t].go host/internal/rita/*[^s]t.go host/plugin/*[^t].go host/plugin/*[^s]t.go
//go:embed host/plugin/internal/*/*[^t].go host/plugin/internal/*/*[^s]t.go host/plugin/internal/egress/request.go
//go:embed sdk/rust/Cargo.toml sdk/rust/src sdk/c/*.[ch] sdk/assemblyscript/*.ts sdk/assemblyscript/*.json
var Sources embed.FS
