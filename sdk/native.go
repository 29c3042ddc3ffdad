//go:build !wasip1

package sdk

// reportHandlers has no host to tell: the harness counts for itself.
func reportHandlers() {}
