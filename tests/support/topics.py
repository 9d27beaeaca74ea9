import secrets

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition


class Topics:
    """This holds a test's own topics, and plain clients to set them up and look at them."""

    def __init__(self, address):
        self.address, self.prefix = address, f"{secrets.token_hex(4)}."
        self.admin = KafkaAdminClient(bootstrap_servers=address)

    def create(self, name, partitions=1, **configs):
        self.admin.create_topics(
            {self.prefix + name: {"num_partitions": partitions, "configs": configs}}, wait_for_metadata=True
        )

    def names(self):
        return {name.removeprefix(self.prefix) for name in self.admin.list_topics() if name.startswith(self.prefix)}

    def send(self, name, *values):
        producer = KafkaProducer(bootstrap_servers=self.address, max_request_size=2**23)
        for value in values:
            producer.send(self.prefix + name, value, key=b"key" if value is None else None).get()
        producer.close()

    def read(self, name):
        consumer = KafkaConsumer(bootstrap_servers=self.address, auto_offset_reset="earliest", fetch_max_wait_ms=50)
        partitions = [TopicPartition(self.prefix + name, n) for n in consumer.partitions_for_topic(self.prefix + name)]
        consumer.assign(partitions)
        messages, total = [], sum(consumer.end_offsets(partitions).values())
        while len(messages) < total:
            messages += [message for found in consumer.poll(500).values() for message in found]
        consumer.close()
        return messages
