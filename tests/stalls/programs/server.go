// usage: go_server ADDRESS
package main

import (
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
)

func main() {
	listener, err := net.Listen("tcp", os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	log.Print("ready")
	log.Fatal(http.Serve(listener, http.HandlerFunc(func(reply http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(reply, "ok")
	})))
}
