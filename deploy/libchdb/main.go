// Command libchdb prints the path of the embedded ClickHouse library, fetching
// it first if it must, for the release script to pack.
package main

import (
	"context"
	"fmt"
	"log"

	"go.uber.org/zap"

	"github.com/questlog/questlog/internal/embedded/chdb"
)

func main() {
	path, err := chdb.Library(context.Background(), zap.NewNop())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(path)
}
