// SPDX-License-Identifier: GPL-2.0
//! Threads that pass items through a queue, for so many milliseconds.
use std::sync::mpsc::{channel, Receiver};
use std::time::Duration;

trait Take {
    fn take(&self) -> bool;
}

struct Queue<Item>(Receiver<Item>);

impl<Item> Take for Queue<Item> {
    #[inline(never)]
    fn take(&self) -> bool {
        self.0.recv().is_ok()
    }
}

fn main() {
    let count: u32 = std::env::args().nth(1).unwrap().parse().unwrap();
    let (sender, receiver) = channel();
    let consumer = std::thread::spawn(move || {
        let queue = Queue(receiver);
        while queue.take() {}
    });
    for item in 0..count {
        std::thread::sleep(Duration::from_millis(1));
        sender.send(item).unwrap();
    }
    drop(sender);
    consumer.join().unwrap();
}
