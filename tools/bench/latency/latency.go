// SPDX-License-Identifier: MIT
// latency.c and its three workloads, step for step. The objects are not padded, so they are smaller than those in C.
package main

import (
	"fmt"
	"log"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	stepLength         = 10 * time.Microsecond
	steps              = 200000
	listLength         = 200
	replaceOneIn       = 10
	historyLength      = 3
	mapStepsPerRequest = 100
	messagesPerRequest = 20
)

type service func(random *uint64, number uint64)

func below(state *uint64, bound int) int {
	*state = *state*6364136223846793005 + 1442695040888963407
	return int((*state >> 32) * uint64(bound) >> 32)
}

type cell struct {
	next  *cell
	stamp uint64
}

type account struct {
	name    *[5]uint64
	history *cell
	details *[6]uint64
	key     int
	stamp   uint64
}

func newList(length, stamp uint64) (list *cell) {
	for i := range length {
		list = &cell{list, stamp + i}
	}
	return list
}

func checkList(list *cell, length, stamp uint64) {
	var sum uint64
	for ; list != nil; list = list.next {
		sum += list.stamp
	}
	if sum != length*stamp+length*(length-1)/2 {
		log.Fatal("a list has lost a cell")
	}
}

func newAccount(key int, stamp uint64) *account {
	made := &account{new([5]uint64), newList(historyLength, stamp), new([6]uint64), key, stamp}
	for i := range made.name {
		made.name[i] = stamp + uint64(i)
	}
	for i := range made.details {
		made.details[i] = stamp + uint64(i)
	}
	return made
}

func createServer(count int) service {
	table := make([]atomic.Pointer[account], count)
	for key := range table {
		table[key].Store(newAccount(key, uint64(key)))
	}
	return func(random *uint64, stamp uint64) {
		key := below(random, count)
		checkList(newList(listLength, stamp), listLength, stamp)
		found := table[key].Load()
		if found.key != key || found.name[4] != found.stamp+4 || found.details[5] != found.stamp+5 {
			log.Fatal("an account has another's contents")
		}
		checkList(found.history, historyLength, found.stamp)
		if below(random, replaceOneIn) == 0 {
			table[key].Store(newAccount(key, stamp))
		}
	}
}

type entry struct {
	next  *entry
	value *[3]uint64
	key   uint64
}

func createMap(count int) service {
	buckets := make([]*entry, count)
	slot := func(key uint64) **entry { return &buckets[below(&key, count)] }
	add := func(key uint64) { *slot(key) = &entry{*slot(key), &[3]uint64{key, key, key}, key} }
	for key := range uint64(count) {
		add(key)
	}
	return func(_ *uint64, number uint64) {
		for key := number * mapStepsPerRequest; key < (number+1)*mapStepsPerRequest; key++ {
			link := slot(key)
			for (*link).key != key {
				link = &(*link).next
			}
			if (*link).value[2] != key {
				log.Fatal("a key has been lost")
			}
			*link = (*link).next
			add(key + uint64(count))
		}
	}
}

func createRing(count int) service {
	ring := make([]*[126]uint64, count)
	put := func(number uint64) {
		message := new([126]uint64)
		for i := range message {
			message[i] = number
		}
		ring[number%uint64(count)] = message
	}
	for number := range uint64(count) {
		put(number)
	}
	return func(_ *uint64, number uint64) {
		for step := number * messagesPerRequest; step < (number+1)*messagesPerRequest; step++ {
			if ring[step%uint64(count)][125] != step {
				log.Fatal("a message has been lost")
			}
			put(step + uint64(count))
		}
	}
}

func report(metric string, value float64) {
	out := os.Stdout
	if path := os.Getenv("COMPARE_METRICS"); path != "" {
		var err error
		if out, err = os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0); err != nil {
			log.Fatal(err)
		}
		defer out.Close()
	}
	fmt.Fprintf(out, "%s %f\n", metric, value)
}

type latencies struct {
	longest time.Duration
	counts  [steps]int
}

func reportLatencies(all []latencies, requests int) {
	for metric, oneIn := range map[string]int{"p99_ms": 100, "p999_ms": 1000} {
		step := steps - 1
		for slower := 0; step > 0; step-- {
			for i := range all {
				slower += all[i].counts[step]
			}
			if slower > requests/oneIn {
				break
			}
		}
		report(metric, float64(step+1)*stepLength.Seconds()*1e3)
	}
	report("max_latency_ms", max(all[0].longest, all[len(all)-1].longest).Seconds()*1e3)
}

// The runtime keeps the last 256 cycles' pauses, each the sum of a cycle's two.
func reportPauses(before uint32) {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	pauses := []uint64{0}
	for cycle := before; cycle < stats.NumGC; cycle++ {
		pauses = append(pauses, stats.PauseNs[cycle%256])
	}
	report("max_pause_ms", float64(slices.Max(pauses))/1e6)
}

func argument(index int) int {
	value, err := strconv.Atoi(os.Args[index])
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	threads, bytes, requests, rate := argument(2), argument(4)<<20, argument(5), argument(6)
	debug.SetMemoryLimit(int64(argument(3)) << 20)
	debug.SetGCPercent(-1)
	var serve service
	switch os.Args[1] {
	case "server":
		serve = createServer(bytes / 272)
	case "map":
		serve = createMap(bytes / 96)
	default:
		serve = createRing(bytes / 1032)
	}

	var before runtime.MemStats
	var workers sync.WaitGroup
	all := make([]latencies, threads)
	runtime.ReadMemStats(&before)
	startedAt := time.Now()
	for index := range threads {
		workers.Add(1)
		go func() {
			defer workers.Done()
			random, own := uint64(index+1), &all[index]
			var now time.Duration
			for i := index; i < requests; i += threads {
				if rate == 0 {
					serve(&random, uint64(i))
					continue
				}
				due := time.Duration(i) * time.Second / time.Duration(rate)
				// time.Sleep() would round a short wait up to a millisecond.
				for ; now < due; now = time.Since(startedAt) {
					wait := syscall.NsecToTimespec(int64(due - now))
					syscall.Nanosleep(&wait, nil)
				}
				serve(&random, uint64(i))
				now = time.Since(startedAt)
				own.counts[min((now-due)/stepLength, steps-1)]++
				own.longest = max(own.longest, now-due)
			}
		}()
	}
	workers.Wait()
	report("ops_per_s", float64(requests)/time.Since(startedAt).Seconds())
	reportPauses(before.NumGC)
	if rate != 0 {
		reportLatencies(all, requests)
	}
	fmt.Println(requests, "requests")
}
