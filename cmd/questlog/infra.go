package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/questlog/questlog/internal/embedded"
)

type infraCommand struct {
	ports `embed:""`
}

func (i *infraCommand) Run(ctx context.Context, c *cli) error {
	folder, err := embedded.Open(ctx, c.Data, i.hold(embedded.Holder{Lasting: true}), c.Logger())
	if err != nil {
		return err
	}
	defer folder.Close()
	fmt.Printf("export QUESTLOG_KAFKA=%s\nexport QUESTLOG_CLICKHOUSE=%s\nexport QUESTLOG_PARTITIONS=%d\n",
		folder.Kafka, folder.ClickHouse, cmp.Or(c.Partitions, embeddedPartitions))
	if !folder.Held {
		c.Logger().Info("these are the servers of the process that already holds " + c.Data)
		return nil
	}
	<-ctx.Done()
	return nil
}
