package client

import (
	"crypto/rand"
	"encoding/hex"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/questlog/questlog/person"
)

// newGuest returns an id, with the secret that later proves it to be this device's.
func newGuest() (id, secret string) {
	var random [16]byte
	_, _ = rand.Read(random[:]) // it never fails
	secret = hex.EncodeToString(random[:])
	return person.GuestID(secret), secret
}

// deviceContext is what can be told of this program and the machine that it runs on.
func deviceContext() person.Context {
	platform := runtime.GOOS
	if name, ok := map[string]string{"darwin": "macos", "js": "web"}[platform]; ok {
		platform = name
	}
	context := person.Context{"platform": person.TextValue(platform)}
	// An untagged build has a version such as v0.0.0-20270109180411-7f3a, which would make a new one of each commit.
	if build, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(build.Main.Version, "v") && !strings.ContainsAny(build.Main.Version, "-+") {
		context["version"] = person.TextValue(build.Main.Version[1:])
	}
	return context
}
