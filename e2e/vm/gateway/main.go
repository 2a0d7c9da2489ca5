//go:build linux

// Command gateway runs on the guest in the place of kube-proxy and of a network between the pods and the control plane.
package main

import (
	"bufio"
	"flag"
	"io"
	"log"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

func main() {
	apiServer := flag.String("api-server", "", "where the guest reaches the API server")
	service := flag.String("service", "", "the address of the Service kubernetes, which leads to the API server")
	loopback := flag.String("loopback", "", "the API server's address in its kubeconfig Secret, which leads there from inside each pod")
	inbound := flag.String("inbound", "", "takes connections whose first line is the address of a pod, and leads them there")
	flag.Parse()

	toAPIServer := func(*bufio.Reader) string { return *apiServer }
	go forward(listen(*service), toAPIServer)
	go forward(listen(*inbound), func(from *bufio.Reader) string {
		line, _ := from.ReadString('\n') // Half a line fails to be dialled.
		return strings.TrimSpace(line)
	})

	served := map[string]bool{}
	for range time.Tick(500 * time.Millisecond) {
		namespaces, _ := filepath.Glob("/run/netns/*")
		for _, namespace := range namespaces {
			if served[namespace] {
				continue
			}
			// It fails until the namespace is set up.
			if listener, err := listenIn(namespace, *loopback); err == nil {
				served[namespace] = true
				go forward(listener, toAPIServer)
			}
		}
	}
}

func listen(address string) net.Listener {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		log.Fatal(err)
	}
	return listener
}

func listenIn(namespace, address string) (listener net.Listener, err error) {
	file, err := os.Open(namespace)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	done := make(chan struct{})
	go func() {
		defer close(done)
		// The thread stays locked, so Go runs nothing else in the pod's namespace.
		runtime.LockOSThread()
		if err = unix.Setns(int(file.Fd()), unix.CLONE_NEWNET); err == nil {
			listener, err = net.Listen("tcp", address)
		}
	}()
	<-done
	return listener, err
}

func forward(listener net.Listener, destination func(*bufio.Reader) string) {
	for {
		client, err := listener.Accept()
		if err != nil {
			log.Fatal(err)
		}
		go func() {
			defer func() { _ = client.Close() }()
			from := bufio.NewReader(client)
			server, err := net.Dial("tcp", destination(from))
			if err != nil {
				log.Print(err)
				return
			}
			go func() {
				_, _ = io.Copy(server, from)
				_ = server.Close()
			}()
			_, _ = io.Copy(client, server)
		}()
	}
}
