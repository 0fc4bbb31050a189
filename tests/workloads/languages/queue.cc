// SPDX-License-Identifier: GPL-2.0
/* Threads that pass items through a queue, for so many milliseconds. */
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <mutex>
#include <queue>
#include <string>
#include <thread>

namespace work
{
template <typename Item> class Queue
{
	std::mutex lock;
	std::condition_variable filled;
	std::queue<Item> items;

      public:
	void put(Item item)
	{
		std::lock_guard<std::mutex> guard(lock);

		items.push(item);
		filled.notify_one();
	}

	__attribute__((noinline)) Item take()
	{
		std::unique_lock<std::mutex> guard(lock);

		filled.wait(guard, [this] { return !items.empty(); });
		Item item = items.front();

		items.pop();
		return item;
	}
};
} // namespace work

int main(int argc, char **argv)
{
	work::Queue<std::string> queue;
	std::thread consumer([&queue] {
		while (queue.take() != "end")
			;
	});

	for (int left = std::atoi(argv[1]); left; left--) {
		std::this_thread::sleep_for(std::chrono::milliseconds(1));
		queue.put("item");
	}
	queue.put("end");
	consumer.join();
}
