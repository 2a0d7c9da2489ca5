// Command relay joins its standard input and output to a TCP address. QEMU
// starts one for each connection that the guest makes to the API server.
package main

import (
	"io"
	"log"
	"net"
	"os"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: relay HOST:PORT")
	}
	server, err := net.Dial("tcp", os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	// Either side's end is the end of both, so that no relay outlives QEMU.
	ended := make(chan struct{})
	pass := func(to io.Writer, from io.Reader) {
		_, _ = io.Copy(to, from)
		ended <- struct{}{}
	}
	go pass(server, os.Stdin)
	go pass(os.Stdout, server)
	<-ended
}
