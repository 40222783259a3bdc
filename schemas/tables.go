package schemas

import (
	"embed"
	"maps"
	"regexp"
	"slices"
	"sync"
)

//go:embed migrations/*.sql
var migrationFiles embed.FS

// Migrations returns the SQL that makes the tables, in goose's format, by the name of its file. See Views for the views.
//
// Services that start together may each apply a migration, and a killed one applies it again, so every statement
// must be safe to repeat. On shards it runs on each, with that shard's own tables in place of those that it names.
var Migrations = sync.OnceValue(func() map[string]string {
	migrations := map[string]string{}
	files, _ := migrationFiles.ReadDir("migrations") // it is embedded
	for _, file := range files {
		sql, _ := migrationFiles.ReadFile("migrations/" + file.Name())
		migrations[file.Name()] = string(sql)
	}
	return migrations
})

// SealedPlayers is the table of what the learner made of events that have expired.
const SealedPlayers = "sealed_players"

// ShardedBy gives the column that decides a row's shard. The other tables are small, and stay on the first.
// Copies of a row have the same value there, so they meet and collapse.
var ShardedBy = map[string]string{
	"event_log": "partition", "reject_log": "partition",
	"page_facts": "player", "exposure_facts": "player", "week_facts": "player", "sealed_facts": "player", "player_results": "player",
	"sql_answers": "player", SealedPlayers: "player",
}

// Counters are the materialized views, and Counted the tables that they fill, on whichever shard a row is stored.
var Counters, Counted = []string{"count_arrivals"}, []string{"arrival_log"}

// ofEachServer are the tables in which a server keeps notes about itself.
var ofEachServer = []string{"view_versions", "write_probes"}

var makesTable = regexp.MustCompile(`CREATE TABLE IF NOT EXISTS (\w+)`)

// TableNames lists the tables that hold data.
func TableNames() (names []string) {
	for _, file := range slices.Sorted(maps.Keys(Migrations())) {
		for _, made := range makesTable.FindAllStringSubmatch(Migrations()[file], -1) {
			if !slices.Contains(ofEachServer, made[1]) {
				names = append(names, made[1])
			}
		}
	}
	return names
}
