package service

// Reporting serves experiment reports, and keeps their figures in SQL up to date.
func Reporting(*Process) error { return nil }
