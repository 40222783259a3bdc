// Command libchdb prints the path of a platform's embedded ClickHouse library, such as that
// of darwin/arm64, fetching it first if it must, for the release script to pack.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"runtime"

	"go.uber.org/zap"

	"github.com/questlog/questlog/internal/embedded/chdb"
)

func main() {
	cache, err := os.UserCacheDir()
	if err != nil || len(os.Args) != 2 {
		log.Fatal("usage: libchdb OS/ARCH, with a home folder to keep it in")
	}
	platform, folder := os.Args[1], filepath.Join(cache, "questlog", "chdb-"+chdb.Version)
	if platform != runtime.GOOS+"/"+runtime.GOARCH {
		folder = filepath.Join(folder, platform)
	}
	path, err := chdb.Fetch(context.Background(), platform, folder, zap.NewNop())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(path)
}
