package guest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"github.com/clusterapiaddonproviderreboot/cluster-api-addon-provider-reboot/hack/image/scratch"
)

const (
	// ServiceIP is that of the Service kubernetes in the lab, where a pod's in-cluster configuration points.
	// The overlay's pod network has a route to it.
	ServiceIP = "10.96.0.1"

	gatewayAddress = "10.0.2.15:7000"
)

func addGateway(ctx context.Context, o Options, root string) error {
	settings := fmt.Appendf(nil, "SERVICE_IP=%s\nFLAGS=--api-server=%s --service=%[1]s:443 --loopback=%[3]s --inbound=%s\n",
		ServiceIP, forwardedAddress, o.APIServer, gatewayAddress)
	return errors.Join(
		os.WriteFile(filepath.Join(root, "etc/default/gateway"), settings, 0o644),
		scratch.Compile(ctx, scratch.Module+"/e2e/vm/gateway", Architecture, filepath.Join(root, "usr/bin/gateway")),
	)
}

// DialPod connects to a pod's IP and port through the address that was given as Options.Gateway.
func DialPod(ctx context.Context, gateway, pod string) (net.Conn, error) {
	connection, err := new(net.Dialer).DialContext(ctx, "tcp", gateway)
	if err != nil {
		return nil, err
	}
	if _, err := fmt.Fprintln(connection, pod); err != nil {
		return nil, errors.Join(err, connection.Close())
	}
	return connection, nil
}
