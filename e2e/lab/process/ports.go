package process

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/e2e/lab/workspace"
)

// Loopback is the address that the lab listens on.
const Loopback = "127.0.0.1"

// The range lies below the kernel's ephemeral ports, so no outgoing connection takes
// a port while its program is not yet started or is being restarted.
const firstPort, portCount = 21000, 2000

// Port is a TCP port on loopback.
type Port int

// Address gives host:port.
func (p Port) Address() string { return net.JoinHostPort(Loopback, p.String()) }

func (p Port) String() string { return strconv.Itoa(int(p)) }

// ReservePorts finds n free ports and keeps other labs off them until release is called.
func ReservePorts(n int) (ports []Port, release func(), err error) {
	var unlocks []func()
	release = func() {
		for _, unlock := range unlocks {
			unlock()
		}
	}
	for _, offset := range rand.Perm(portCount) {
		port := Port(firstPort + offset)
		unlock, err := workspace.TryLock(filepath.Join(os.TempDir(), fmt.Sprintf("capi-reboot-ports-%d", os.Getuid()), port.String()))
		if errors.Is(err, workspace.ErrLocked) {
			continue
		} else if err != nil {
			release()
			return nil, nil, err
		}
		if !port.free() {
			unlock()
			continue
		}
		ports, unlocks = append(ports, port), append(unlocks, unlock)
		if len(ports) == n {
			return ports, release, nil
		}
	}
	release()
	return nil, nil, fmt.Errorf("fewer than %d ports from %d to %d are free", n, firstPort, firstPort+portCount-1)
}

func (p Port) free() bool {
	listener, err := net.Listen("tcp", p.Address())
	return err == nil && listener.Close() == nil
}

// Answers returns a probe for WaitReady that succeeds when a GET of url gives 200.
func Answers(client *http.Client, url string) func(context.Context) error {
	return func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, http.NoBody)
		if err != nil {
			return err
		}
		response, err := client.Do(request)
		if err != nil {
			return err
		}
		defer func() { _ = response.Body.Close() }()
		if response.StatusCode != http.StatusOK {
			return fmt.Errorf("GET %s: %s", url, response.Status)
		}
		return nil
	}
}
