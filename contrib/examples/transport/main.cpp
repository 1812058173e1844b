// Sends three kinds of GPU buffer to a second process, and prints how they travelled.
#include <sys/wait.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

#include "receiver.hpp"
#include "sender.hpp"

namespace transport {
namespace {

constexpr std::size_t kLength = 1 << 20;
constexpr int kMessages = 3;

void receive_all(Channel channel) {
    use_device(0);
    const Receiver receiver(std::move(channel));
    std::vector<char> message(kLength);
    int received = 0;
    try {
        for (;;) {
            receiver.receive(message.data(), message.size());
            if (message != std::vector<char>(kLength, ++received)) throw Error("wrong data");
        }
    } catch (const Closed&) {
        if (received != kMessages) throw;
    }
}

void send_all(Channel channel) {
    const Sender sender(std::move(channel));
    use_device(0);
    int sent = 0;
    const auto send_from = [&](const char* name, const memlocus::Pool& pool) {
        const memlocus::Block block(pool, kLength);
        CHECK_CUDA(cuMemsetD8, address_of(block.data()), ++sent, kLength);
        const bool was_shared = sender.send(block.data(), kLength) == Path::kShared;
        std::printf("%s: %s\n", name, was_shared ? "shared" : "staged");
    };

    auto from_driver = memlocus::sized<mlc_pool_attr_t>();
    from_driver.backing = MLC_BACKING_DRIVER;
    send_from("slab pool", memlocus::Pool());
    send_from("driver pool", memlocus::Pool(from_driver));
    send_from("managed pool", memlocus::Pool(MLC_KIND_MANAGED));
}

}  // namespace
}  // namespace transport

int main() try {
    auto [near, far] = transport::Channel::pair();
    const pid_t child = fork();  // before CUDA starts: it does not survive a fork
    if (child < 0) throw std::system_error(errno, std::generic_category(), "fork");
    if (child == 0) {
        near.close();
        transport::receive_all(std::move(far));
        return EXIT_SUCCESS;
    }
    far.close();
    transport::send_all(std::move(near));
    int status = 0;
    return waitpid(child, &status, 0) == child && status == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception& error) {
    std::fprintf(stderr, "transport: %s\n", error.what());
    return EXIT_FAILURE;
}
