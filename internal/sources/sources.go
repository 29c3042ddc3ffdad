// Package sources passes the embedded SDKs from the top of the module to the
// scaffold, which keeps them out of the public API.
package sources

import "io/fs"

// FS is set by importing the module's top package.
var FS fs.FS
