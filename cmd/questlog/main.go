// Command questlog runs all of Questlog in one process, on embedded servers or a
// cluster, and holds the tools for importing, reporting, training and simulating.
package main

import (
	"os"

	"github.com/alecthomas/kong"

	"github.com/questlog/questlog/internal/app"
	"github.com/questlog/questlog/internal/embedded"
)

// cli is the command line. A command's Run takes a context.Context and a *cli.
type cli struct {
	Data       string `default:"questlog-data" placeholder:"DIR" help:"The folder of the embedded servers."`
	app.Common `embed:""`

	serverCommands   `embed:"" group:"Run"`
	fileCommands     `embed:"" group:"Data"`
	dataCommands     `embed:"" group:"Data"`
	reportCommands   `embed:"" group:"Experiments"`
	directorCommands `embed:"" group:"Directors"`
	storyCommands    `embed:"" group:"Stories"`
}

type serverCommands struct {
	Demo          demoCommand   `cmd:"" help:"Play a simulated playtest through the real pipeline, print the results and keep serving."`
	Up            upCommand     `cmd:"" help:"Run every service on one port."`
	Infra         infraCommand  `cmd:"" help:"Run only the embedded broker and ClickHouse, for the three services to share."`
	ConfigCommand configCommand `cmd:"" name:"config" help:"Show, apply or roll back the config in force."`
	Keys          keysCommand   `cmd:"" help:"Add, list or remove named keys."`
}

type dataCommands struct {
	SQL     sqlCommand     `cmd:"" name:"sql" help:"Run a ClickHouse query."`
	Forget  forgetCommand  `cmd:"" help:"Erase a player, so that no replay brings them back."`
	Rebuild rebuildCommand `cmd:"" help:"Compute every player's director state again from ClickHouse."`
	Expire  expireCommand  `cmd:"" help:"Show which events are older than keep_events, or delete them now."`
	Reshard reshardCommand `cmd:"" help:"Spread the data over all the shards that ClickHouse's cluster now has."`
}

var logAsText = kong.Vars{"log_format": "text"}

func main() {
	embedded.RunEngineIfAsked()
	shieldComments(os.Args)
	app.Main[cli]("questlog", "Quests, player models and A/B reports from a game's telemetry.", logAsText)
}
