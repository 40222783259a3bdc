package service

// Training queues and runs the jobs that learn player models.
func Training(*Process) error { return nil }

// Models serves the current player models.
func Models(*Process) error { return nil }
