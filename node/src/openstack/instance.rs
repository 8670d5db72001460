//! Which Nova server this machine is. The metadata service is never asked.

use mountright_model::InstanceId;

use crate::uuid::is_uuid;

const DMI_UUID: &str = "/sys/class/dmi/id/product_uuid";

/// From a Node's `spec.providerID`: `openstack:///ID` or `openstack://REGION/ID`.
pub(crate) fn instance_of_provider_id(provider_id: &str) -> Result<InstanceId, String> {
    let id = provider_id.strip_prefix("openstack://").and_then(|it| it.split_once('/'));
    id.and_then(|(_region, id)| uuid(id))
        .ok_or_else(|| format!("the providerID {provider_id:?} is not openstack:///UUID"))
}

/// From the firmware, where Nova puts the server's ID. Only root may read it.
pub(crate) fn instance_of_machine() -> Result<InstanceId, String> {
    let text = std::fs::read_to_string(DMI_UUID).map_err(|error| error.to_string());
    text.and_then(|it| instance_of_dmi(&it))
        .map_err(|cause| format!("{DMI_UUID}: {cause}; give --instance-id"))
}

fn instance_of_dmi(text: &str) -> Result<InstanceId, String> {
    // SMBIOS uses all zeros and all ones to say that there is no UUID.
    let is_all = |digit, id: &InstanceId| id.as_str().chars().all(|it| it == digit || it == '-');
    uuid(text.trim())
        .filter(|id| !is_all('0', id) && !is_all('f', id))
        .ok_or_else(|| format!("{:?} identifies no machine", text.trim()))
}

fn uuid(text: &str) -> Option<InstanceId> {
    InstanceId::new(&text.to_ascii_lowercase()).ok().filter(|_| is_uuid(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    const ID: &str = "4c4c4544-0042-3510-8052-b4c04f564433";

    #[test]
    fn a_provider_id_may_name_a_region() {
        for region in ["", "RegionOne"] {
            let id = instance_of_provider_id(&format!("openstack://{region}/{ID}")).unwrap();
            assert_eq!(id.as_str(), ID);
        }
    }

    #[test]
    fn another_providers_id_is_refused() {
        for text in ["", ID, &format!("aws:///{ID}"), "openstack:///", "openstack:///../volumes"] {
            assert!(instance_of_provider_id(text).unwrap_err().contains("openstack:///UUID"));
        }
    }

    #[test]
    fn the_firmware_may_shout_or_have_no_uuid() {
        assert_eq!(instance_of_dmi(&format!("{}\n", ID.to_uppercase())).unwrap().as_str(), ID);
        let zeros = "00000000-0000-0000-0000-000000000000";
        for text in ["Not Settable\n", "", zeros, &zeros.replace('0', "F")] {
            assert!(instance_of_dmi(text).is_err(), "{text}");
        }
    }
}
