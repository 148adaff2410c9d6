tactus_library(steering
  SOURCES balancer.c binding.c check.c connection.c describe.c health.c links.c pattern.c plan.c
          review.c setup.c
  LINKS tactus_comparison tactus_fabric)
