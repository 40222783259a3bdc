//go:build !linux

package config

// Only Linux says whether a file has a writer.

func isOpenForWriting(string) (open, known bool) { return false, false }

type writers struct{}

func watchWriters() writers        { return writers{} }
func (writers) hasOne(string) bool { return false }
func (writers) close()             {}
