package main

type fileCommands struct {
	Import  importCommand  `cmd:"" help:"Send events, or a table of players, from files."`
	Export  exportCommand  `cmd:"" help:"Write stored events as JSON Lines that import reads back."`
	Rejects rejectsCommand `cmd:"" help:"List what was refused, send it again or dismiss it."`
	Backup  backupCommand  `cmd:"" help:"Write all of a data folder to one file, even while it serves."`
	Restore restoreCommand `cmd:"" help:"Fill a new data folder from a backup."`

	Completion completionCommand `cmd:"" group:"Run" help:"Print the script that completes commands in a shell."`
	Complete   completeCommand   `cmd:"" hidden:""`
}
