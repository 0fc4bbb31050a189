// SPDX-License-Identifier: GPL-2.0

// Goroutines that pass items through a queue, for so many milliseconds.
package main

import (
	"os"
	"strconv"
	"syscall"
)

// A system call blocks the thread, where time.Sleep would park the goroutine.
//
//go:noinline
func pause() {
	syscall.Nanosleep(&syscall.Timespec{Nsec: 1000000}, nil)
}

func main() {
	count, _ := strconv.Atoi(os.Args[1])
	queue := make(chan int)
	go func() {
		for item := 0; item < count; item++ {
			pause()
			queue <- item
		}
		close(queue)
	}()
	for range queue {
	}
}
