// SPDX-License-Identifier: GPL-2.0

// Goroutines that wait in one way: "waits MODE MILLISECONDS [IDLE_WORKERS]". It
// prints "ready", and at the end its own clock. It serves its own upstream,
// unless $UPSTREAM has the address of another. "waits serve" is one, and prints that.
package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

const pause = 20 * time.Millisecond

var (
	cache    sync.Mutex
	table    sync.RWMutex
	orders   = make(chan int, 2)
	never    = make(chan int)
	upstream string
	clocks   = map[string]*int64{"waiting": new(int64), "sleeping": new(int64)}
)

func clock(name string, began time.Time) {
	atomic.AddInt64(clocks[name], int64(time.Since(began)))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func think() {
	defer clock("sleeping", time.Now())
	time.Sleep(pause)
}

func updateCache() {
	began := time.Now()
	cache.Lock()
	clock("waiting", began)
	think()
	cache.Unlock()
}

func updateTable() {
	began := time.Now()
	table.Lock()
	clock("waiting", began)
	think()
	table.Unlock()
}

func placeOrder() {
	defer clock("waiting", time.Now())
	orders <- 1
}

func offerOrder() {
	defer clock("waiting", time.Now())
	select {
	case <-never:
	case orders <- 1:
	}
}

func fetchPrice() {
	defer clock("waiting", time.Now())
	response := must(http.Get("http://" + upstream))
	must(io.Copy(io.Discard, response.Body))
	response.Body.Close()
}

func askUpstream() {
	defer clock("waiting", time.Now())
	connection := must(net.Dial("tcp", upstream))
	must(connection.Write([]byte("GET / HTTP/1.0\r\n\r\n")))
	must(io.Copy(io.Discard, connection))
	connection.Close()
}

func worker(queue chan int) {
	for range queue {
		think()
	}
}

// It is no http.Server, whose handlers' sleeps would be a finding of their own.
func serve(listener net.Listener) {
	for {
		go func(connection net.Conn) {
			connection.Read(make([]byte, 4096))
			think()
			connection.Write([]byte("HTTP/1.0 200 OK\r\n\r\n"))
			connection.Close()
		}(must(listener.Accept()))
	}
}

type Box[T any] struct{ queue chan T }

func (box Box[T]) take() T { return <-box.queue }

type Waiter interface{ wait() }

type Gate struct{ *sync.Cond }

func (gate Gate) wait() {
	gate.L.Lock()
	gate.Wait()
}

//go:noinline
func through(waiter Waiter) { waiter.wait() }

func descend(depth int) {
	if depth == 0 {
		select {}
	}
	descend(depth - 1)
}

// Parks goroutines for good, beneath inlined calls, wrappers and generics.
func park() {
	cache.Lock()
	go updateCache()
	go func() { Box[int]{never}.take() }()
	go through(&Gate{sync.NewCond(new(sync.Mutex))})
	go descend(20)
	go time.Sleep(time.Hour)
	go func() {
		defer func() { <-never }()
		runtime.Goexit()
	}()
	go http.Serve(must(net.Listen("tcp", "127.0.0.1:0")), nil)
}

//go:noinline
func left(queue chan int) { <-queue }

//go:noinline
func right(queue chan int) { queue <- 1 }

//go:noinline
func viaLeft(queue chan int, depth int) {
	var room [128]byte
	if depth > 0 {
		viaLeft(queue, depth-1)
	} else {
		left(queue)
	}
	runtime.KeepAlive(&room)
}

//go:noinline
func viaRight(queue chan int, depth int) {
	var room [128]byte
	if depth > 0 {
		viaRight(queue, depth-1)
	} else {
		right(queue)
	}
	runtime.KeepAlive(&room)
}

// Stacks of one size take turns at one address, and grow and move.
func churn() {
	queue := make(chan int)
	done := make(chan bool)
	go func() {
		for i := 0; i < 100; i++ {
			viaLeft(queue, 30)
			viaRight(queue, 30)
		}
		close(done)
	}()
	for i := 0; i < 100; i++ {
		viaRight(queue, 30)
		viaLeft(queue, 30)
	}
	<-done
}

func main() {
	modes := map[string]func(){
		"mutex": updateCache, "rwmutex": updateTable, "chan": placeOrder,
		"select": offerOrder, "http": fetchPrice, "socket": askUpstream,
		"idle": think, "parked": think, "churn": churn,
	}
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	upstream = listener.Addr().String()
	if os.Args[1] == "serve" {
		fmt.Println(upstream)
		serve(listener)
	}
	if other := os.Getenv("UPSTREAM"); other != "" {
		upstream = other
	}
	go serve(listener)
	go worker(orders)
	if len(os.Args) > 3 {
		for i := must(strconv.Atoi(os.Args[3])); i > 0; i-- {
			go worker(never)
		}
	}
	if os.Args[1] == "parked" {
		park()
	}
	fmt.Println("ready")

	length := time.Duration(must(strconv.Atoi(os.Args[2]))) * time.Millisecond
	end := time.Now().Add(length)
	var group sync.WaitGroup
	for i := 0; i < 4; i++ {
		group.Add(1)
		go func() {
			defer group.Done()
			for time.Now().Before(end) {
				modes[os.Args[1]]()
			}
		}()
	}
	group.Wait()
	for name, ns := range clocks {
		fmt.Println("clock", name, atomic.LoadInt64(ns), 1)
	}
	if os.Args[1] == "parked" {
		text := make([]byte, 1<<20)
		fmt.Printf("\n%s", text[:runtime.Stack(text, true)])
	}
}
