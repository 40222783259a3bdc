package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/questlog/questlog/pipeline/warehouse"
)

type reshardCommand struct{}

func (reshardCommand) Run(ctx context.Context, c *cli) error {
	if !c.onCluster() {
		return errors.New("a data folder has one node: name a server of the cluster with --clickhouse, and Kafka with --kafka")
	}
	_, clickHouse, err := c.Configs()
	if err != nil {
		return err
	}
	store, err := warehouse.OpenStore(clickHouse, c.Logger())
	if err != nil {
		return err
	}
	defer store.Close()
	moved, err := store.Reshard(ctx, func(m warehouse.Moved) {
		fmt.Printf("%s on shard %d: %d of %d rows placed\n", m.Table, m.Shard, m.Rows, m.Of)
	})
	switch {
	case err != nil:
		return fmt.Errorf("%w\nNothing is lost: run the command again to go on", err)
	case moved:
		fmt.Printf("The data is now on %d shards.\n", store.Shards())
	default:
		fmt.Printf("Nothing to move: the cluster has %s, and the data is there.\n", counted(store.Shards(), "shard", "shards"))
	}
	return nil
}
