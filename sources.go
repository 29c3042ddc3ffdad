// Package ritahost carries the sources of the SDKs, which the command copies into
// new projects. It is at the top because a package embeds only what is below it.
// The library is package host, and handlers import package sdk.
package ritahost

import "embed"

// Sources is for the rita-host command alone: what it holds may change.
//
//go:embed go.mod go.sum abi sdk host/plugin host/internal/rita
var Sources embed.FS
