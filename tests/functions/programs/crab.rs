// It speaks as probed.hpp says.
mod shop {
    #[derive(Clone, Copy, Debug)]
    pub enum Tier {
        Basic,
        Gold,
    }

    pub struct Order {
        pub id: i64,
        pub tier: Tier,
        pub items: u8,
    }

    #[inline(never)]
    pub fn place(order: &mut Order, change: i32) -> i64 {
        // So that the compiler passes the order itself, and not its members.
        let order = unsafe { &mut *std::ptr::read_volatile(&(order as *mut Order)) };
        if change == 2 {
            panic!("refused");
        }
        order.items += 1;
        order.id * i64::from(change)
    }
}

fn main() {
    println!("ready");
    std::io::stdin().read_line(&mut String::new()).unwrap();
    std::panic::set_hook(Box::new(|_| {}));
    for change in -2..5 {
        let tier = if change < 0 { shop::Tier::Basic } else { shop::Tier::Gold };
        let mut order = shop::Order { id: i64::from(change) << 33, tier, items: 200 };
        print!("1 crab::shop::place order->id={} order->tier=\"{:?}\" change={}", order.id, order.tier, change);
        match std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| shop::place(&mut order, change))) {
            Ok(result) => println!(" order->items@exit={} retval={}", order.items, result),
            Err(_) => println!(" never_returned"),
        }
    }
}
