package io.strimzi.operator.common;

import io.fabric8.kubernetes.api.model.ConfigMap;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.KubernetesClientBuilder;
import io.fabric8.kubernetes.client.informers.ResourceEventHandler;
import io.fabric8.kubernetes.client.informers.SharedIndexInformer;
import io.fabric8.kubernetes.client.readiness.Readiness;
import io.strimzi.operator.common.auth.AuthIdentity;
import io.strimzi.operator.common.auth.TrustSet;
import io.strimzi.operator.common.model.OrderedProperties;
import java.lang.reflect.Constructor;
import java.lang.reflect.Proxy;
import java.util.*;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.kafka.clients.admin.*;
import org.apache.kafka.common.KafkaFuture;
import org.apache.kafka.common.Uuid;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.server.common.MetadataVersion;

/**
 * Stands in for Kafka, by taking the place of the class that connects Strimzi to it. With no
 * answer from Kafka, Strimzi would restart every pod each time that it looks.
 *
 * <p>This Kafka has no topics. A node keeps the settings that it started with, a controller has
 * caught up when its pod is ready, and the last such controller leads.
 */
public class DefaultAdminClientProvider implements AdminClientProvider {
    private static final KubernetesClient CLIENT = new KubernetesClientBuilder().build();
    // By the uid of a pod.
    private static final Map<String, Map<String, String>> SETTINGS = new ConcurrentHashMap<>();
    private static final SharedIndexInformer<Pod> PODS = CLIENT.pods().inAnyNamespace()
        .withLabel("strimzi.io/pool-name").inform(new ResourceEventHandler<Pod>() {
            public void onAdd(Pod pod) { settingsOf(pod); }
            public void onUpdate(Pod earlier, Pod pod) { settingsOf(pod); }
            public void onDelete(Pod pod, boolean isStale) { }
        });

    public Admin createAdminClient(String hosts, TrustSet trust, AuthIdentity identity) {
        // Each host ends in NAMESPACE.svc:PORT, and a namespace has one Kafka.
        String[] parts = hosts.split("\\.");
        String namespace = parts[parts.length - 2];
        return (Admin) Proxy.newProxyInstance(Admin.class.getClassLoader(), new Class<?>[] {Admin.class},
            (admin, method, arguments) -> answer(namespace, method.getName(), arguments));
    }

    public Admin createAdminClient(String hosts, TrustSet trust, AuthIdentity identity, Properties more) {
        return createAdminClient(hosts, trust, identity);
    }

    public Admin createControllerAdminClient(String hosts, TrustSet trust, AuthIdentity identity) {
        return createAdminClient(hosts, trust, identity);
    }

    public Admin createControllerAdminClient(String hosts, TrustSet trust, AuthIdentity identity, Properties more) {
        return createAdminClient(hosts, trust, identity);
    }

    private static Object answer(String namespace, String question, Object[] arguments) throws Exception {
        return switch (question) {
            case "close" -> null;
            case "listTopics" -> make(ListTopicsResult.class, done(Map.of()));
            case "describeTopics" -> make(DescribeTopicsResult.class, null, Map.of());
            case "describeClientQuotas" -> make(DescribeClientQuotasResult.class, done(Map.of()));
            case "describeCluster" ->
                make(DescribeClusterResult.class, done(List.of()), done(null), done(namespace), done(null));
            case "describeFeatures" -> features();
            case "describeMetadataQuorum" -> quorum(namespace);
            case "describeConfigs" -> settings(namespace, (Collection<?>) arguments[0]);
            // Strimzi takes a setting that it gets no verdict on to have been changed in place.
            case "incrementalAlterConfigs" -> make(AlterConfigsResult.class, Map.of());
            default -> throw new UnsupportedOperationException(question);
        };
    }

    private static Object features() throws Exception {
        short level = MetadataVersion.latestProduction().featureLevel();
        var levels = Map.of("metadata.version", new FinalizedVersionRange(level, level));
        return make(DescribeFeaturesResult.class, done(make(FeatureMetadata.class, levels, Optional.empty(), Map.of())));
    }

    private static Object quorum(String namespace) throws Exception {
        List<Object> voters = new ArrayList<>();
        int leader = -1;
        for (Pod pod : podsIn(namespace)) {
            if (label(pod, "controller-role").equals("true")) {
                boolean isReady = Readiness.isPodReady(pod);
                OptionalLong caughtUp = isReady ? OptionalLong.of(1) : OptionalLong.empty();
                voters.add(make(QuorumInfo.ReplicaState.class, id(pod), Uuid.ZERO_UUID, 0L, caughtUp, caughtUp));
                leader = isReady ? id(pod) : leader;
            }
        }
        Object quorum = make(QuorumInfo.class, leader, 0L, 0L, voters, List.of(), Map.of());
        return make(DescribeMetadataQuorumResult.class, done(quorum));
    }

    private static Object settings(String namespace, Collection<?> asked) throws Exception {
        Map<ConfigResource, KafkaFuture<Config>> answers = new HashMap<>();
        for (Pod pod : podsIn(namespace)) {
            var node = new ConfigResource(ConfigResource.Type.BROKER, String.valueOf(id(pod)));
            if (asked.contains(node)) {
                var entries = settingsOf(pod).entrySet().stream().map(each -> new ConfigEntry(each.getKey(), each.getValue()));
                answers.put(node, done(new Config(entries.toList())));
            }
        }
        return make(DescribeConfigsResult.class, answers);
    }

    private static Map<String, String> settingsOf(Pod pod) {
        var metadata = pod.getMetadata();
        return SETTINGS.computeIfAbsent(metadata.getUid(), uid -> {
            ConfigMap file = CLIENT.configMaps().inNamespace(metadata.getNamespace()).withName(metadata.getName()).get();
            return file == null ? null : new OrderedProperties().addStringPairs(file.getData().get("server.config")).asMap();
        });
    }

    private static List<Pod> podsIn(String namespace) {
        Comparator<Pod> byPool = Comparator.comparing(pod -> label(pod, "pool-name"));
        return PODS.getIndexer().byIndex("namespace", namespace).stream()
            .sorted(byPool.thenComparing(DefaultAdminClientProvider::id)).toList();
    }

    private static String label(Pod pod, String name) {
        return pod.getMetadata().getLabels().get("strimzi.io/" + name);
    }

    private static int id(Pod pod) {
        return Integer.parseInt(pod.getMetadata().getName().replaceAll(".*-", ""));
    }

    private static <T> KafkaFuture<T> done(T value) {
        return KafkaFuture.completedFuture(value);
    }

    /** Kafka's client hides the constructors of its results. */
    private static Object make(Class<?> type, Object... arguments) throws Exception {
        Constructor<?> constructor = Arrays.stream(type.getDeclaredConstructors())
            .filter(each -> each.getParameterCount() == arguments.length).findFirst().orElseThrow();
        constructor.setAccessible(true);
        return constructor.newInstance(arguments);
    }
}
