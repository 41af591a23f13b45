use std::collections::BTreeMap;

use prometheus::{
    TextEncoder,
    proto::{Metric, MetricFamily},
};

use super::{GAUGES, OF_CORES, SHARED};
use crate::base::error::{Error, Result};

/// Every series, in the text format 0.0.4. It reads memory only.
pub fn render() -> Result<String> {
    let sets = OF_CORES.lock().clone();
    let mut families = BTreeMap::<String, MetricFamily>::new();
    let registries = sets.iter().map(|set| &set.registry).chain([&SHARED.registry, &GAUGES.registry]);
    for mut family in registries.flat_map(|registry| registry.gather()) {
        let Some(total) = families.get_mut(family.name()) else {
            families.insert(family.name().to_owned(), family);
            continue;
        };
        for series in family.take_metric() {
            match total.mut_metric().iter_mut().find(|known| known.get_label() == series.get_label()) {
                Some(known) => add(known, &series),
                None => total.mut_metric().push(series),
            }
        }
    }
    TextEncoder::new().encode_to_string(&families.into_values().collect::<Vec<_>>()).map_err(Error::internal)
}

/// A series is a counter or a histogram, and the part that it lacks is zero.
fn add(total: &mut Metric, more: &Metric) {
    let mut counter = total.get_counter().clone();
    counter.set_value(counter.get_value() + more.get_counter().get_value());
    total.set_counter(counter);

    let mut histogram = total.get_histogram().clone();
    let more = more.get_histogram();
    let mut buckets = histogram.get_bucket().to_vec();
    for (bucket, more) in buckets.iter_mut().zip(more.get_bucket()) {
        bucket.set_cumulative_count(bucket.cumulative_count() + more.cumulative_count());
    }
    histogram.set_bucket(buckets);
    histogram.set_sample_count(histogram.get_sample_count() + more.get_sample_count());
    histogram.set_sample_sum(histogram.get_sample_sum() + more.get_sample_sum());
    total.set_histogram(histogram);
}
