package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/questlog/questlog/internal/embedded"
)

type infraCommand struct {
	ports     `embed:""`
	GameKeys  []string `name:"game-key" placeholder:"KEY" help:"The services' game keys. With any key, the broker asks for a password."`
	AdminKeys []string `name:"admin-key" placeholder:"KEY" help:"The services' admin keys."`
}

func (i *infraCommand) Run(ctx context.Context, c *cli) error {
	folder, err := c.open(ctx, i.hold(embedded.Holder{Lasting: true}, i.GameKeys, i.AdminKeys), c.Logger())
	if err != nil {
		return err
	}
	defer folder.Close()
	if err := folder.Damage(); err != nil {
		return err // the services could not tell, and would say that they are ready
	}
	if folder.KafkaPassword != "" { // even while it is open, so that the services outlast a first key
		fmt.Printf("export QUESTLOG_KAFKA_SASL=plain\nexport QUESTLOG_KAFKA_USER=%s\nexport QUESTLOG_KAFKA_PASSWORD=%s\n", folder.KafkaUser, folder.KafkaPassword)
	}
	fmt.Printf("export QUESTLOG_KAFKA=%s\nexport QUESTLOG_CLICKHOUSE=%s\nexport QUESTLOG_PARTITIONS=%d\n",
		folder.Kafka, folder.ClickHouse, cmp.Or(c.Partitions, embeddedPartitions))
	if !folder.Held {
		c.Logger().Info("these are the servers of the process that already holds " + c.Data)
		return nil
	}
	<-ctx.Done()
	return nil
}
