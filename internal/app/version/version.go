// Package version says which build of Questlog is running.
package version

import "runtime/debug"

// stamped is set by a release build, with -ldflags "-X ...version.stamped=v1.2.3".
var stamped string

// String returns the release, or the module version that Go recorded.
func String() string {
	if stamped != "" {
		return stamped
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
